from build_tools._cxx.source import HEADER_ENDINGS as HEADER_ENDINGS
