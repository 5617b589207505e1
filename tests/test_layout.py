import ast

from helpers import ROOT

PACKAGE = ROOT / "src" / "earmark"
LAYERS = [
    {"__main__", "__init__"},
    {"cli"},
    {"catalogue", "estimator"},
    {"labelling"},
    {"studies"},
    {"evaluation"},
    {"inference"},
    {"learners"},
    {"methods"},
    {"model"},
    {"tasks"},
    {"embeddings"},
    {"attacks", "augmentations", "encoders"},
    {"networks"},
    {"jobs"},
    {"data"},
    {"audio"},
    {"components", "figures", "hardware", "onnx_files", "records", "store", "tables"},
    {"eviction", "outputs"},
    {"allocator", "files", "progress"},
    {"errors", "limits"},
]
DEPTH = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}


def test_imports_point_down_the_layers_only():
    for path in PACKAGE.rglob("*.py"):
        owner = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            modules = (
                [alias.name for alias in node.names] if isinstance(node, ast.Import) else [getattr(node, "module", "")]
            )
            for part in (module.split(".")[1] for module in modules if module and module.startswith("earmark.")):
                assert part == owner or owner == "__init__" or DEPTH[part] > DEPTH[owner], f"{path} imports {part}"
