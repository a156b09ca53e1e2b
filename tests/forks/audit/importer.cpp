extern "C" void imported() asm(SYMBOL);

void call() { imported(); }
