from linked._C import *  # noqa: F403
