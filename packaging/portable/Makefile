# Links the objects of an ordinary build once more, into a binary that needs only glibc 2.31.
# scripts/package runs this in BUILD/portable, and gives it OBJECTS.
#
# An object names the functions that it calls, and only the link chooses their versions. So what was compiled for
# Debian 12 links against Debian 11's glibc, and the link fails if it calls a function that glibc 2.31 lacks.

HERE := $(dir $(lastword $(MAKEFILE_LIST)))
MULTIARCH := $(shell dpkg-architecture -qDEB_HOST_MULTIARCH)
CC := clang-19
CXX := clang++-19
CFLAGS := -O2 -DNDEBUG -fPIE -fstack-protector-strong -D_FORTIFY_SOURCE=2 -ffunction-sections -fdata-sections

LIBRARIES := bpf elf csv sqlite3 ncursesw tinfo zstd z \
             curl nghttp2 brotlidec brotlicommon ssl crypto \
             microhttpd gnutls hogweed nettle gmp tasn1 idn2 unistring
ARCHIVES := $(LIBRARIES:%=/usr/lib/$(MULTIARCH)/lib%.a) $(realpath $(shell $(CXX) -print-file-name=libstdc++.a))
HEADER_PACKAGES := libcli11-dev libfmt-dev libhowardhinnant-date-dev libtomlplusplus-dev nlohmann-json3-dev

# Debian's libcurl and GnuTLS also call Kerberos, LDAP, RTMP, SSH, the cookies' suffix list and PKCS #11. inquest turns
# on none of them: see src/http/.
LEFT_OUT := gss_|GSS_|ldap_|ber_|RTMP_|libssh2_|psl_|p11_kit_

# The part of net-snmp that a client needs for UDP, compiled with Debian's own net-snmp-config.h.
SNMP := asn1 callback container container_binary_array container_list_ssll container_null data_list default_store \
        int64 keytools large_fd_set lcd_time mib parse read_config scapi snmp snmp_alarm snmp_api snmp_auth \
        snmp_client snmp_debug snmp_enum snmp_logging snmp_openssl snmp_secmod snmp_service snmp_transport snmpusm \
        snmpv3 sd-daemon strlcat strlcpy system tools vacm \
        $(patsubst %,transports/snmp%Domain,IPBase IPv4Base IPv6Base SocketBase UDP UDPBase UDPIPv4Base UDPIPv6)

PARTS := toml.o fmt.o newer_glibc.o errno_names.o left_out.o $(SNMP:%=snmp/%.o)

.DELETE_ON_ERROR:

all: inquest licences

inquest: $(OBJECTS) $(PARTS) $(ARCHIVES) left_out.ld
	$(CC) --sysroot=fetched/sysroot -fuse-ld=lld -pie -static-libgcc -o $@ \
	    -Wl,--as-needed,--gc-sections,--strip-all,--build-id,-z,relro,-z,now \
	    $^ fetched/libmnl/usr/lib/$(MULTIARCH)/libmnl.a -lpthread -ldl -lm

licences: $(HERE)copy-licences $(ARCHIVES) fetched/packages
	$< $@ fetched $(HEADER_PACKAGES) $$(dpkg-query --search $(ARCHIVES) | cut -d' ' -f1 | sed 's/:$$//')

# A new net-snmp-config.h comes with a new source.
fetched/packages: $(HERE)fetch /var/lib/dpkg/info/libsnmp-dev*.list
	$< fetched
	mkdir -p fetched/generated/transports
	echo 'netsnmp_udp_ctor(); netsnmp_udpipv6_ctor();' >fetched/generated/transports/snmp_transport_inits.h
	echo 'init_usm();' >fetched/generated/snmpsm_init.h
	echo 'shutdown_usm();' >fetched/generated/snmpsm_shutdown.h

snmp/%.o: fetched/packages
	mkdir -p $(@D)
	$(CC) $(CFLAGS) -w -D_GNU_SOURCE -Ifetched/generated -Ifetched/net-snmp/include -Ifetched/net-snmp/snmplib \
	    -c fetched/net-snmp/snmplib/$*.c -o $@

# These two have no static archive, but their headers hold all of their code.
toml.o: /var/lib/dpkg/info/libtomlplusplus-dev*.list
	$(CXX) $(CFLAGS) -std=c++20 -DTOML_HEADER_ONLY=0 -DTOML_IMPLEMENTATION -DTOML_ENABLE_FORMATTERS=0 \
	    -include toml++/toml.h -xc++ -c /dev/null -o $@

fmt.o: $(HERE)fmt.cpp /var/lib/dpkg/info/libfmt-dev*.list
	$(CXX) $(CFLAGS) -std=c++20 -c $< -o $@

%.o: $(HERE)%.c
	$(CC) $(CFLAGS) -Wall -Wextra -Werror -c $< -o $@

errno_names.o:
	{ echo 'const char* errno_name(int number) { switch (number) {'; \
	  $(CC) -dM -E -include errno.h -xc /dev/null | sed -nE 's/^#define (E[A-Z0-9]+) ([0-9]+)$$/case \2: return "\1";/p'; \
	  echo '} return 0; }'; } | $(CC) $(CFLAGS) -xc -c - -o $@

left_out.ld: $(ARCHIVES) $(HERE)Makefile
	nm --quiet --undefined-only --just-symbols $(ARCHIVES) | sort -u | sed -nE 's/^($(LEFT_OUT)).*/PROVIDE(& = left_out);/p' >$@
