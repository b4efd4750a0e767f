# SPDX-License-Identifier: GPL-2.0

ccflags-y := -I$(src)/include

obj-m := urbd.o
urbd-y := $(addprefix kernel/,area.o channel.o control.o device.o disk.o io.o \
	main.o message.o netlink.o power.o sysfs.o tracker.o)

ifdef CONFIG_KUNIT
obj-m += urbd_kunit.o
urbd_kunit-y := $(addprefix kunit/,area.o message.o random.o stripe.o tracker.o)
endif
