from graspgen.terminal import Display, plain_console  # noqa: F401
