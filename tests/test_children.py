import subprocess

from controlsvc.children import module_command


def test_a_child_gets_its_arguments_and_nothing_from_the_current_folder(tmp_path):
    for name in "json", "runpy":
        (tmp_path / f"{name}.py").write_text("raise SystemExit(9)")
    (tmp_path / "data").write_text("[1, 2]")
    command = module_command("json.tool", "--compact", "data")
    assert subprocess.check_output(command, cwd=tmp_path) == b"[1,2]\n"
