# An OpenAPI request validator that shares no code with Longrein.
python3 -m venv "$services/openapi-core"
"$services/openapi-core/bin/pip" install -q openapi-core==0.23.1
export OPENAPI_CORE_PYTHON=$services/openapi-core/bin/python
