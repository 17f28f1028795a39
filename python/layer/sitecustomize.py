"""Loads overspill's PyTorch layer if this Python ever imports torch.

`overspill` puts this folder on PYTHONPATH, so every Python of the job runs this file as it starts.
It must be quick, and must parse in any version, so its types are in comments.
"""

import os
import sys

MYPY = False
if MYPY:
    from typing import Any  # noqa: F401

FOLDER = os.path.dirname(os.path.abspath(__file__))
WANTED = os.environ.get("OVERSPILL_NO_PYTORCH_LAYER", "") in ("", "0")


def load_layer():
    # type: () -> None
    from importlib import machinery, util

    spec = machinery.PathFinder.find_spec("overspill_layer", [FOLDER])
    if spec and spec.loader:
        layer = sys.modules[spec.name] = util.module_from_spec(spec)
        spec.loader.exec_module(layer)
        layer.install()


class TorchWatcher:
    """Finds torch as the other finders would, and has the layer follow its import."""

    searching = False

    def find_spec(self, name, path=None, target=None):
        # type: (str, Any, Any) -> Any
        if name != "torch" or self.searching:
            return None
        from importlib import machinery, util

        self.searching = True
        try:
            spec = util.find_spec(name)
        finally:
            self.searching = False
        # Another kind of loader may serve many modules, so it is not ours to change.
        if spec and type(spec.loader) is machinery.SourceFileLoader:
            loader = spec.loader  # type: Any

            def exec_module(module):
                # type: (Any) -> None
                del loader.exec_module
                loader.exec_module(module)
                try:  # noqa: SIM105
                    load_layer()
                except Exception:
                    pass  # The job is only slower without it.

            loader.exec_module = exec_module
        return spec


def run_hidden_sitecustomize():
    # type: () -> None
    """Python imports only the first module of this name, so the user's own is left to us."""
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != FOLDER]
if sys.version_info >= (3, 8) and WANTED:  # noqa: UP036
    sys.meta_path.insert(0, TorchWatcher())
run_hidden_sitecustomize()
