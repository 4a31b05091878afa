import ast
import pkgutil
import re
import subprocess
import sys
from itertools import islice
from pathlib import Path

import networkx as nx
import pytest

from core.tasks.registry import TASKS

ROOT = Path(__file__).parent.parent
# A package of core may import only from the packages listed before it.
LAYER_ORDER = """errors stored_keys overwrite files memory progress custom_code settings data io datasets graph models
features tasks config training inspection active_learning storage execution model_selection inference worker
api""".split()  # noqa: SIM905
CORE_MODULE_PATHS = sorted(path for path in (ROOT / "core").rglob("*.py") if path != ROOT / "core" / "__init__.py")


def get_module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


PATHS_BY_MODULE = {get_module_name(path): path for path in [*CORE_MODULE_PATHS, *(ROOT / "tui").rglob("*.py")]}


def iter_imports(path):
    """Yield the modules that `path` imports, including local, type-only and lazy "module:name" imports."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield (
                    qualified_name
                    if (qualified_name := f"{node.module}.{alias.name}") in PATHS_BY_MODULE
                    else node.module
                )
        elif isinstance(node, ast.Constant) and (reference := re.fullmatch(r"([\w.]+):\w*", str(node.value))):
            yield from {
                reference[1],
                f"{get_module_name(path.parent / '__init__.py')}.{reference[1]}",
            } & PATHS_BY_MODULE.keys()


def test_imports_follow_the_layer_order_and_core_has_no_user_interface():
    for path in CORE_MODULE_PATHS:
        level = LAYER_ORDER.index(get_module_name(path).split(".")[1])
        for package, *submodules in (name.split(".") for name in iter_imports(path)):
            assert package not in ("textual", "rich", "plotext", "click", "tui"), path
            assert package != "core" or LAYER_ORDER.index(submodules[0]) <= level, (path, submodules)


def test_no_modules_import_each_other():
    graph = nx.DiGraph(
        (name, imported)
        for name, path in PATHS_BY_MODULE.items()
        for imported in iter_imports(path)
        if imported in PATHS_BY_MODULE
    )
    assert graph.has_edge("core.models.registry", "core.models.gcn")
    assert list(islice(nx.simple_cycles(graph), 3)) == []


def test_only_tasks_and_registries_compare_task_names():
    for name, path in PATHS_BY_MODULE.items():
        if not name.startswith("core.tasks") and name != "core.storage.migration":
            comparisons = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Compare)]
            compared = {
                child.value for node in comparisons for child in ast.walk(node) if isinstance(child, ast.Constant)
            }
            assert not compared & TASKS.keys(), path


def test_core_never_prints():
    for path in CORE_MODULE_PATHS:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "print":
                assert [keyword for keyword in node.keywords if keyword.arg == "file"], path


@pytest.mark.parametrize(
    ("code", "forbidden_modules"),
    [
        (
            "import core.config.request, core.model_selection.ranking, core.storage.termination, core.worker.client",
            {"torch", "numpy", "pandas"},
        ),
        ("import core; core.train('karate', model='gcn').predictions", {"textual", "rich", "tui", "torch._dynamo"}),
    ],
)
def test_a_script_loads_no_unneeded_module_and_prints_and_writes_nothing(code, forbidden_modules, storage_root):
    script = (
        f"{code}; import sys; assert not {forbidden_modules} & set(sys.modules), {forbidden_modules} & set(sys.modules)"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (process.returncode, process.stdout, process.stderr) == (0, "", "")
    assert not storage_root.exists()


def iter_imported_names(tree):
    """Yield the dotted name of each import, and of each attribute chain that starts at an imported name."""
    aliases = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                is_submodule_import = "." in alias.name and not alias.asname  # `import a.b` binds only `a`
                bound_name = alias.asname or alias.name.partition(".")[0]
                aliases[bound_name] = bound_name if is_submodule_import else name
                yield name
    shadowed = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    shadowed |= {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and re.fullmatch(r"[\w.]+", chain := ast.unparse(node)):
            root, _, attributes = chain.partition(".")
            if root in aliases.keys() - shadowed:
                yield f"{aliases[root]}.{attributes}"


def test_every_third_party_name_exists():
    """mypy cannot check this for a package without type information, such as scipy: all its names are `Any`."""
    import core.graph.pattern  # noqa: F401  (registers torch.ops.graphlearn)

    skipped_packages = {"core", "tui", "ray", "pathpyG", *sys.stdlib_module_names}  # mypy checks them, or optional
    names = {name for path in PATHS_BY_MODULE.values() for name in iter_imported_names(ast.parse(path.read_text()))}
    assert "scipy.sparse.coo_array" in names
    for name in sorted(names):
        if name.partition(".")[0] not in skipped_packages:
            pkgutil.resolve_name(name)
