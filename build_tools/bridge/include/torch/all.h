#pragma once
#include <kernel_wheels/library.h>
