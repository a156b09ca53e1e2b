#pragma once
#include <kernel_wheels/aten.h>
#include <kernel_wheels/module.h>
#include <torch/library.h>
