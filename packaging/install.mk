# Defines `make install` and `make uninstall`, which honour PREFIX and DESTDIR. kimg looks for the
# shim in ../lib or ../lib64 relative to itself, so an installed tree can be moved.

PREFIX ?= /usr/local
LIB ?= lib

# Each entry is MODE:SOURCE:DESTINATION, with the destination relative to PREFIX.
INSTALLED := \
	755:$(BUILD)/kimg:bin/kimg \
	755:scripts/entrypoint.sh:bin/kimg-entrypoint \
	644:$(BUILD)/libkimgshim.so:$(LIB)/libkimgshim.so \
	644:packaging/man/kimg.1:share/man/man1/kimg.1 \
	644:packaging/man/kimgshim.7:share/man/man7/kimgshim.7 \
	644:packaging/completion/kimg.bash:share/bash-completion/completions/kimg \
	644:packaging/completion/kimg.zsh:share/zsh/site-functions/_kimg \
	644:LICENSE:share/doc/kimgshim/LICENSE \
	644:$(BUILD)/NOTICES:share/doc/kimgshim/NOTICES
field = $(word $(1),$(subst :, ,$(2)))
installed = "$(DESTDIR)$(PREFIX)/$(call field,3,$(1))"

define install_one
install -D -m $(call field,1,$(1)) $(call field,2,$(1)) $(call installed,$(1))

endef

$(BUILD)/NOTICES: packaging/notices.sh packaging/notices.txt $(BUILD)/kimg
	packaging/notices.sh $(LIBRARIES) >$@.part
	mv $@.part $@

.PHONY: install uninstall dist
install: $(foreach row,$(INSTALLED),$(call field,2,$(row)))
	$(foreach row,$(INSTALLED),$(call install_one,$(row)))

uninstall:
	rm -f $(foreach row,$(INSTALLED),$(call installed,$(row)))
	rmdir "$(DESTDIR)$(PREFIX)/share/doc/kimgshim" 2>/dev/null || true

dist:
	packaging/release.sh
