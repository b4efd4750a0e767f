# SPDX-License-Identifier: GPL-2.0
#
# make                     build/urbd and build/urbdd
# make module [KDIR=DIR]   urbd.ko
# make install             with DESTDIR and PREFIX; install-dkms for the module
# make tests               the C test programs, in build/tests
# make tools               only those that the shell tests call
# make FLAVOR=asan ...     the same under ASan and UBSan, in build/asan
# make FLAVOR=fuzz fuzzers the libFuzzer targets, in build/fuzz/tests/fuzz

VERSION := 0.1.0
KDIR ?= /lib/modules/$(shell uname -r)/build
B := build$(if $(FLAVOR),/$(FLAVOR))

CFLAGS ?= -O2 -g
CXXFLAGS ?= $(CFLAGS)
sanitizers := -O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined \
	-fno-sanitize-recover=all
flavor_asan := $(sanitizers)
flavor_fuzz := $(sanitizers) -fno-sanitize=vptr -fsanitize=fuzzer-no-link
ifeq ($(FLAVOR),fuzz)
CC := clang
CXX := clang++
endif

packages := blkid inih json-c libisal libkmod libnbd libnl-genl-3.0 liburing \
	libxxhash libsystemd mount smartcols uuid
includes := -Iinclude -Iuserspace -D_GNU_SOURCE -DURBD_VERSION='"$(VERSION)"' \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(packages)))
warnings := -Wall -Wextra -Wshadow -Wformat=2 -Wno-unused-parameter \
	$(if $(WERROR),-Werror)
c_flags := -std=gnu11 $(warnings) -Wmissing-prototypes $(includes)
cxx_flags := -std=gnu++17 $(warnings) $(includes)
libs := -Wl,--as-needed $(shell pkg-config --libs $(packages)) -laio -lrocksdb \
	-lstdc++ -lm -pthread

sources = $(wildcard $(foreach d,$(1),userspace/$(d)/*.c userspace/$(d)/*.cc))
objects = $(patsubst userspace/%,$(B)/obj/%.o,$(call sources,$(1)))
programs = $(patsubst userspace/%.c,$(B)/%,$(wildcard userspace/$(1)/*.c))

product := $(call objects,base device store store/kv array remote remote/ceph cache \
	image migration mirror control front front/nbd front/netlink stream daemon cli \
	cli/mirror)
support := $(call objects,tests/support tests/sim)
tools := $(call programs,tests/tools)
test_programs := $(call programs,tests) $(tools)
fuzzers := $(call programs,tests/fuzz)

link = mkdir -p $(@D) && $(CC) $(CFLAGS) $(flavor_$(FLAVOR)) $(LDFLAGS) \
	-o $@ $^ $(libs)

.PHONY: all tests tools fuzzers module clean c-flags cxx-flags
all: $(B)/urbd $(B)/urbdd
tests: $(test_programs)
tools: $(tools)
fuzzers: $(fuzzers)

$(B)/urbd: $(B)/obj/cli/main.c.o $(B)/liburbd.a
	$(link)
$(B)/urbdd: $(B)/obj/daemon/main.c.o $(B)/liburbd.a
	$(link)
$(test_programs): $(B)/%: $(B)/obj/%.c.o $(B)/libtests.a $(B)/liburbd.a
	$(link) -lcmocka
$(fuzzers): $(B)/%: $(B)/obj/%.c.o $(B)/libtests.a $(B)/liburbd.a
	$(link) -lcmocka -fsanitize=fuzzer

$(B)/liburbd.a: $(filter-out %/main.c.o,$(product))
$(B)/libtests.a: $(support)
$(B)/%.a:
	mkdir -p $(@D) && $(RM) $@ && $(AR) qcsT $@ $^

$(B)/obj/%.c.o: userspace/%.c
	@mkdir -p $(@D)
	$(CC) $(c_flags) $(CPPFLAGS) $(CFLAGS) $(flavor_$(FLAVOR)) -MMD -MP \
		-c -o $@ $<
$(B)/obj/%.cc.o: userspace/%.cc
	@mkdir -p $(@D)
	$(CXX) $(cxx_flags) $(CPPFLAGS) $(CXXFLAGS) $(flavor_$(FLAVOR)) -MMD \
		-MP -c -o $@ $<

module:
	$(MAKE) -C $(KDIR) M=$(CURDIR) modules

include userspace/system/install.mk

# For the linters.
c-flags:
	$(info $(c_flags))@:
cxx-flags:
	$(info $(cxx_flags))@:

clean:
	$(RM) -r build
	[ ! -d $(KDIR) ] || $(MAKE) -C $(KDIR) M=$(CURDIR) clean

-include $(shell find $(B)/obj -name '*.d' 2>/dev/null)
