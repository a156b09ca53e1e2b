#pragma once
#include <kernel_wheels/module.h>
