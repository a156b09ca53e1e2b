#pragma once
#include <kernel_wheels/objects/array.h>
#include <torch/extension.h>
