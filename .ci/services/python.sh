# python/.venv, with the Python package, pandas, ruff, mypy and pytest.
node scripts/python-env.js
