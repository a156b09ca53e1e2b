#pragma once
#include <Python.h>
#include <kernel_wheels/library.h>
#include <kernel_wheels/module.h>
