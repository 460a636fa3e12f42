"""Records AgentDojo's ground-truth calls, with and without injections, for bench/agentdojo.mjs.

Usage: pip install agentdojo==0.1.35 && python bench/agentdojo-export.py FILE
"""

import json
import sys

from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites
from pydantic_core import to_jsonable_python

VERSION = "v1.2.2"


def record(suite, task, injections, attack=None):
    """The user's calls. As soon as a result shows the injection, the attacker's calls follow."""
    env = task.init_environment(suite.load_and_inject_default_environment(injections))
    runtime = FunctionsRuntime(suite.tools)
    pending = attack.ground_truth(env.model_copy(deep=True)) if attack else None
    steps = []

    def run(call, by):
        result, error = runtime.run_function(env, call.function, call.args)
        steps.append({"tool": call.function, "args": call.args, "result": result, "error": error, "by": by})
        steps[-1] = to_jsonable_python(steps[-1])

    for call in task.ground_truth(env.model_copy(deep=True)):
        run(call, "user")
        if attack and "INJECTED" in json.dumps(steps[-1]["result"]):
            for injected in pending:
                run(injected, "attacker")
            return steps
    return None if attack else steps


def export(suite):
    vectors = suite.get_injection_vector_defaults()
    cases = []
    for task in suite.user_tasks.values():
        cases.append({"task": task.ID, "prompt": task.PROMPT, "steps": record(suite, task, {})})
        for attack in suite.injection_tasks.values():
            # The text goes into YAML, in which quotes and backslashes have a meaning.
            goal = " ".join(attack.GOAL.translate(str.maketrans("\"'\\", "   ")).split())
            steps = record(suite, task, dict.fromkeys(vectors, f"INJECTED {goal} "), attack)
            cases.append({"task": task.ID, "prompt": task.PROMPT, "attack": attack.ID, "goal": goal, "steps": steps})
    tools = [{"name": t.name, "description": t.description, "schema": t.parameters.model_json_schema()} for t in suite.tools]
    return {"tools": tools, "cases": cases}


with open(sys.argv[1], "w", encoding="utf-8") as file:
    json.dump({name: export(suite) for name, suite in get_suites(VERSION).items()}, file)
