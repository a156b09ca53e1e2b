// A recipe needs a unit. The replay reads the op package, and compiles nothing.
