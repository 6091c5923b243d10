from tests.support.system import System


def with_notes(folder, **settings):
    (folder / "vault").mkdir(parents=True)
    (folder / "vault/Tea.md").write_text("# Tea\n\nSteep oolong for three minutes.\n")
    return System(folder, {"notes": {"vault": "vault"}, **settings})
