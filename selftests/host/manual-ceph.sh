#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The pages of the manual whose commands need a Ceph cluster.
# shellcheck source=selftests/docs-lib.sh
. "${0%/*}/../docs-lib.sh"
# shellcheck source=selftests/ceph-lib.sh
. "${0%/*}/../ceph-lib.sh"

add_page_tests ceph
run_tests_with_ceph "$@"
