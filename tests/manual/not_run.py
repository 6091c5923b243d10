"""The commands of the manual that the tests do not run: how each begins, as a regular expression, and why."""

NOT_RUN = {
    r"(\w+=\S+ )*(pip|pipx|uv|npm) ": "It installs packages.",
    r"node ": "It needs npm packages. tests/deploy/test_node.py runs it.",
    r"make ": "It installs packages, and `make test` would run this suite inside itself.",
    r"sudo ": "It changes the machine.",
    r"(systemctl|journalctl|loginctl|launchctl) ": "It acts on the machine's own service manager.",
    r"python -m tests\.benchmarks\.": "It takes minutes. That its module exists is checked.",
    r"brain setup": "It downloads gigabytes. tests/actors/llm runs it against a stand-in for the hub.",
    r"synapse models pull qwen": "It downloads gigabytes.",
    r"brain benchmark": "It times a model. tests/actors/llm runs it.",
    r"synapse (invite|actor .* --connection)": "It needs a second machine, which tests/actors/llm makes.",
    r"synapse demo": "It loads a model into a new home. tests/gateway/test_demo.py runs it.",
}
