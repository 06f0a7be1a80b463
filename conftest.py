pytest_plugins = ["pytester"]
collect_ignore = ["suites"]


def pytest_configure(config):
    config.addinivalue_line("norecursedirs", "examples")  # or every model run here would take up its gate
