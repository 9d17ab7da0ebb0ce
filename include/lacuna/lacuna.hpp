#pragma once

#include "lacuna/core/context.hpp"
#include "lacuna/core/errors.hpp"
#include "lacuna/eval/assembler.hpp"
#include "lacuna/eval/assign.hpp"
#include "lacuna/eval/reductions.hpp"
#include "lacuna/eval/selection.hpp"
#include "lacuna/expr/algebra.hpp"
#include "lacuna/expr/blockdiag.hpp"
#include "lacuna/expr/structure.hpp"
#include "lacuna/io/display.hpp"
#include "lacuna/io/matrix_market.hpp"
#include "lacuna/solve/solver.hpp"
