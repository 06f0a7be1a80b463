pytest_plugins = ["pytester"]
collect_ignore = ["suites"]
