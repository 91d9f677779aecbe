// Ascend C for the xdsl-ascend simulator, written from the public API pages.
//
// No call computes anything here. Each one describes itself to the simulator, which is the Python package above
// this folder, and a call that gives the kernel a value asks for it.
#pragma once

#include "xdsl_ascend/copies.h"
#include "xdsl_ascend/core.h"
#include "xdsl_ascend/cube.h"
#include "xdsl_ascend/launch.h"
#include "xdsl_ascend/queues.h"
#include "xdsl_ascend/reductions.h"
#include "xdsl_ascend/scalar.h"
#include "xdsl_ascend/vector.h"
