# scripts/package defines `version` and `staged`, the directory that holds the installed files.
# Keep the scriptlets in step with those in packaging/debian/. They are Lua, which rpm runs even in an empty root.

Name: inquest
Version: %{version}
Release: 1
Summary: Who fills a link, why storage is slow, where the kernel's time goes
# inquest's own code is GPL-2.0-or-later. See docs/reference/installation.md.
License: GPL-3.0-or-later
# Unlike a requirement, this lets rpm fill a root before glibc is there.
AutoReqProv: no
Conflicts: glibc < 2.31
OrderWithRequires: systemd
Recommends: ca-certificates
Suggests: bash-completion, graphviz, iproute, iproute-tc, net-snmp, python3, rsync

%description
Counts every packet and times every NFS request by user, program and job,
with eBPF, and checks the sums against the switches' own counters. An agent
keeps each host's history; a hub joins a fleet's. It also traces the calls
of a kernel subsystem.

It needs a kernel with BTF, and no compiler. `inquest demo` lists the programs
that it needs, and graphviz draws call graphs.

%install
cp -a %{staged}/. %{buildroot}

%post -p <lua>
-- If this fails because the root has no systemd yet, its first boot makes the users.
os.execute("systemd-sysusers inquest.conf")
-- The agent starts with the first installation. The hub waits for `systemctl enable --now inquest-hub`.
if tonumber(arg[2]) == 1 then
    os.execute("systemctl --quiet enable inquest-agent.service")
end
if posix.access("/run/systemd/system") then
    os.execute([[
        systemctl daemon-reload
        for unit in inquest-hub.service inquest-agent.service; do
            if systemctl --quiet is-enabled $unit || systemctl --quiet is-active $unit; then
                systemctl restart $unit
            fi
        done]])
end

%preun -p <lua>
if tonumber(arg[2]) == 0 then
    if posix.access("/run/systemd/system") then
        os.execute("systemctl stop inquest-agent.service inquest-hub.service")
    end
    os.execute("systemctl --quiet disable inquest-agent.service inquest-hub.service")
end

%postun -p <lua>
if posix.access("/run/systemd/system") then
    os.execute("systemctl daemon-reload")
end

%files
%dir /etc/inquest
%config(noreplace) /etc/inquest/inquest.toml
/usr/bin/inquest
/usr/lib/systemd/system/inquest-*.service
/usr/lib/sysusers.d/inquest.conf
/usr/share/bash-completion/completions/inquest
/usr/share/man/man1/inquest.1.gz
%dir /usr/share/doc/inquest
%doc /usr/share/doc/inquest/*.md
%doc /usr/share/doc/inquest/docs
%doc /usr/share/doc/inquest/examples
%license /usr/share/doc/inquest/LICENSE
%license /usr/share/doc/inquest/licences
