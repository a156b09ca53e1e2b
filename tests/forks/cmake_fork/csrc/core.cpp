int factor() { return FACTOR; }
