/* Each scenario is a wrong program, and its right twin when `right` follows its name. */
#ifndef TESTS_VALIDATE_TWINS_H
#define TESTS_VALIDATE_TWINS_H

#include "scenario.h"

#define RIGHT (arguments[2] && strcmp(arguments[2], "right") == 0)

#endif
