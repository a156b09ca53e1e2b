from attention._C import *  # noqa: F403
