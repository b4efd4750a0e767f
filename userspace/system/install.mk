# SPDX-License-Identifier: GPL-2.0
# What `make install` and `make install-dkms` put where.

PREFIX ?= /usr/local
bindir := $(PREFIX)/bin
libexecdir := $(PREFIX)/libexec/urbd
datadir := $(PREFIX)/share
systemddir := $(PREFIX)/lib/systemd
udevdir := $(PREFIX)/lib/udev
zshdir := $(datadir)/zsh/site-functions

system := userspace/system
pages := $(patsubst docs/%.in,$(B)/%,$(wildcard docs/man/*.in))
fill := sed -e 's|@bindir@|$(bindir)|g; s|@libexecdir@|$(libexecdir)|g' \
	-e 's|@VERSION@|$(VERSION)|g'

.PHONY: install install-dkms
all: $(B)/udev-id $(pages)

$(B)/udev-id: $(B)/obj/system/udev_id.c.o $(B)/liburbd.a
	$(link)

$(B)/man/%: docs/man/%.in scripts/lib/make-page $(B)/urbd $(B)/urbdd
	@mkdir -p $(@D)
	scripts/lib/make-page $(B) $(VERSION) <$< >$@.partial && mv $@.partial $@

# $(call put,MODE,FOLDER,FILE...) installs texts, with their @names@ filled in.
put = for file in $(3); do \
	to="$(DESTDIR)$(2)/$$(basename $$file)" && \
	install -Dm$(1) $$file "$$to" && $(fill) -i "$$to" || exit; done

install: all
	install -Dt "$(DESTDIR)$(bindir)" $(B)/urbd $(B)/urbdd
	install -Dt "$(DESTDIR)$(libexecdir)" $(B)/udev-id
	$(call put,755,$(libexecdir),$(system)/shutdown)
	$(call put,755,$(systemddir)/system-generators,$(system)/urbd-generator)
	$(call put,644,$(systemddir)/system,$(system)/*.service $(system)/*.timer)
	$(call put,644,$(udevdir)/rules.d,$(system)/*.rules)
	install -Dm644 -t "$(DESTDIR)$(datadir)/man/man5" $(filter %.5,$(pages))
	install -Dm644 -t "$(DESTDIR)$(datadir)/man/man8" $(filter %.8,$(pages))
	install -Dm644 -t "$(DESTDIR)$(datadir)/doc/urbd" docs/*.md docs/*.svg
	install -Dm644 $(system)/completion.zsh "$(DESTDIR)$(zshdir)/_urbd"
	install -Dm644 $(system)/completion.bash \
		"$(DESTDIR)$(datadir)/bash-completion/completions/urbd"
	ln -sf urbd "$(DESTDIR)$(datadir)/bash-completion/completions/urbdd"
	install -d "$(DESTDIR)/etc/urbd" "$(DESTDIR)/var/lib/urbd"
	for file in urbdd.conf urbdmap; do \
		[ -e "$(DESTDIR)/etc/urbd/$$file" ] || \
		install -m644 $(system)/$$file "$(DESTDIR)/etc/urbd" || exit; done

dkmsdir := $(PREFIX)/src/urbd-$(VERSION)

install-dkms:
	$(call put,644,$(dkmsdir),Kbuild $(system)/dkms.conf)
	install -Dm644 -t "$(DESTDIR)$(dkmsdir)/kernel" kernel/*.[ch]
	install -Dm644 -t "$(DESTDIR)$(dkmsdir)/include/urbd" include/urbd/*.h
