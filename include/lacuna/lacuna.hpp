#pragma once

#include "lacuna/base/errors.hpp"
#include "lacuna/front/algebra.hpp"
#include "lacuna/front/assembler.hpp"
#include "lacuna/front/assign.hpp"
#include "lacuna/front/blockdiag.hpp"
#include "lacuna/front/reductions.hpp"
#include "lacuna/front/selection.hpp"
#include "lacuna/front/structure.hpp"
#include "lacuna/io/display.hpp"
#include "lacuna/io/matrix_market.hpp"
#include "lacuna/run/context.hpp"
#include "lacuna/solve/solver.hpp"
