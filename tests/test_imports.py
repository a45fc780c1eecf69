"""import-linter holds the floors between packages. This holds the files within them."""

import graphlib

import grimp


def test_no_file_imports_itself_by_way_of_others():
    graph = grimp.build_graph("automator", "processes", "exports", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)
