#pragma once
#include <Python.h>
#include <kernel_wheels/module.h>
#include <kernel_wheels/torch_api.h>
