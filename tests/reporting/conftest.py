import sys

import pytest

from vocabfree.cli import main


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys):
    """Runs `vocabfree` in the test's folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["vocabfree", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
