import shutil

from tests.manual.pages import ROOT, File, steps
from tests.support.system import System


def test_the_steps_in_the_manual_give_a_process_a_route_and_a_command(tmp_path):
    source = tmp_path / "source"
    for package in ("bus", "actors", "gateway"):
        shutil.copytree(ROOT / package, source / package)
    (source / "actors/greeter").mkdir()
    for file in (step for step in steps(ROOT / "docs/architecture.md") if isinstance(step, File)):
        path = source / file.path
        is_row = path.exists()
        path.write_text(path.read_text().replace("TABLE = (\n", f"TABLE = (\n{file.text}") if is_row else file.text)
    with System(tmp_path, env={"PYTHONPATH": str(source)}) as system:
        assert system.http.get("/api/greet/Ada").json() == system.call("greet", name="Ada") == "Hello, Ada"
        assert "/api/greet/{name}" in system.http.get("/openapi.json").json()["paths"]
