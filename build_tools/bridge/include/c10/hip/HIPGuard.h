#pragma once
#include <kernel_wheels/hip.h>
