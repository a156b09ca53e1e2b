#pragma once
#include <kernel_wheels/torch_api.h>
