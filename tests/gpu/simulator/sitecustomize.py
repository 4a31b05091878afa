"""Loaded by every Python with this directory on its path. Installs the simulator after torch is imported."""

import importlib.util
import sys


class _TorchImportHook:
    def find_spec(self, name, path=None, target=None):
        if name != "torch":
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        load_torch = spec.loader.exec_module

        def load_torch_and_simulator(module):
            load_torch(module)
            importlib.import_module("simulated_cuda")

        spec.loader.exec_module = load_torch_and_simulator
        return spec


sys.meta_path.insert(0, _TorchImportHook())
