#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The pages of the manual whose commands need root and the module.
# shellcheck source=selftests/docs-lib.sh
. "${0%/*}/../docs-lib.sh"

add_page_tests root
run_tests "$@"
