#pragma once
#include <kernel_wheels/aten.h>
