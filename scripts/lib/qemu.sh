# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
# What all guests have in common.

qemu=()
kernel_arguments='console=ttyS0 loglevel=7 panic=-1 oops=panic reboot=t'
kernel_arguments+=' mitigations=off nokaslr no_timer_check tsc=reliable'

# A report from one of the kernel's checkers, or of a crash.
kernel_warning='WARNING:|BUG:|kernel BUG|Oops|Kernel panic|Call Trace:|UBSAN:'
kernel_warning+='|INFO: (task|rcu|trying|possible)|suspected memory leaks'

# A network in which 127.0.0.1 is the host's, for a guest that takes 127.0.0.15.
loopback_network=(-netdev 'user,id=net,net=127.0.0.0/24,host=127.0.0.1,ipv6=off'
	-device 'virtio-net-pci,netdev=net,romfile=')

# add_machine CPUS: adds to $qemu, and sets $version and $accelerator.
add_machine() {
	local threads=single
	version=$(qemu-system-x86_64 -version | sed -n '1s/[^0-9]*\([0-9.]*\).*/\1/p') ||
		die "no QEMU; run scripts/install-packages guest"
	# On QEMU 7.2's default machine, interpreting ACPI's interrupt routing takes
	# the test kernel over a minute.
	qemu+=(-nodefaults -machine 'q35,sata=off,smbus=off' -display none -no-reboot
		-device virtio-rng-pci -smp "$1")
	if [ -w /dev/kvm ] && grep -qwE 'vmx|svm' /proc/cpuinfo; then
		accelerator=kvm
		qemu+=(-accel kvm -cpu host)
		return
	fi
	# With a thread per CPU, older versions crash a kernel that patches its
	# own code. `rep movsb` (erms) is emulated a byte at a time, and Linux 6.1
	# hangs on a CPU that has fsrm without it.
	((${version%%.*} < 10)) || threads=multi
	accelerator=tcg,thread=$threads
	qemu+=(-accel "$accelerator" -cpu 'max,-erms,-fsrm')
	# Translated code is reused only at the address where it first ran.
	kernel_arguments+=' norandmaps'
	# The guest reads the host's TSC, and on a busy host can misjudge its rate
	# severalfold. BogoMIPS is twice that rate in MHz.
	kernel_arguments+=$(awk '/^bogomips/ { printf " tsc_early_khz=%d", $3 * 500; exit }' \
		/proc/cpuinfo)
}
