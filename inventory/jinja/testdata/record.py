#!/usr/bin/env python3
"""Records Ansible's answers in the .txt files beside this script.

Each line there is a template, then " => " and its answer: JSON, "undefined" or "error".
In a template, the sign ⏎ stands for a line break. To add a case, add a line with only the
template and run this with ansible-core 2.20, ansible.utils and netaddr installed.
"""
import json
import pathlib

from ansible.errors import AnsibleUndefinedVariable
from ansible.plugins.loader import init_plugin_loader
from ansible.template import Templar, trust_as_template

init_plugin_loader()
here = pathlib.Path(__file__).parent


def answer(template):
    templar = Templar(variables=json.loads((here / "variables.json").read_text()))
    try:
        return json.dumps(templar.template(trust_as_template(template.replace("⏎", "\n"))))
    except AnsibleUndefinedVariable:
        return "undefined"
    except Exception:
        return "error"


for path in here.glob("*.txt"):
    templates = [line.partition(" => ")[0] for line in path.read_text().splitlines()]
    path.write_text("".join(f"{template} => {answer(template)}\n" for template in templates))
