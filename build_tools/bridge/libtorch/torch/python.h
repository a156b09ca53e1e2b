#pragma once
#include <torch/types.h>
#include <torch/version.h>

#include <Python.h>
#include <kernel_wheels/module.h>
