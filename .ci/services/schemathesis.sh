# Makes requests from our own OpenAPI document.
python3 -m venv "$services/schemathesis"
"$services/schemathesis/bin/pip" install -q schemathesis==4.32.5
export SCHEMATHESIS=$services/schemathesis/bin/schemathesis
