# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# For openSUSE and SUSE Linux Enterprise. The log is in efa-provider.changes.

# The provider is compiled against the private headers of this very release.
%global rdma_core %(pkg-config --silence-errors --modversion libibverbs | cut -d . -f 3-)
%global driver_file %{_sysconfdir}/libibverbs.d/efa.driver
# Only rdma-core's own package may satisfy a need for libefa.so.1.
%global __provides_exclude_from ^%{_libdir}/(libefa|efasim)/

Name:           efa-provider
Version:        0.1.0
Release:        0
Summary:        Fast libibverbs provider for the Elastic Fabric Adapter
License:        BSD-2-Clause OR GPL-2.0-only
Group:          System/Libraries
Source0:        libefa-%{version}.tar.gz
Source1:        rdma-core-%{rdma_core}.tar.gz
BuildRequires:  cmake >= 3.22
BuildRequires:  gcc
BuildRequires:  pkgconfig
BuildRequires:  python3-base
BuildRequires:  systemtap-sdt-devel
BuildRequires:  pkgconfig(json-c)
BuildRequires:  pkgconfig(libfabric)
BuildRequires:  pkgconfig(libibverbs)
Requires:       libibverbs1 = %{rdma_core}
Requires(post): libibverbs
Requires(post): sed
Requires(postun): sed
ExclusiveArch:  x86_64 aarch64

%description
A drop-in libefa.so.1 for Amazon's Elastic Fabric Adapter (EFA) that spends
less CPU time on each request and accepts unsignalled sends. It takes over from
the libefa of rdma-core for as long as it is installed.

%package devel
Summary:        Development files for the Elastic Fabric Adapter provider
Group:          Development/Libraries/C and C++
Requires:       %{name} = %{version}
Requires:       rdma-core-devel

%description devel
The header and manual pages of the efadv calls. Compile with the flags of
"pkg-config efa-provider" to get them instead of those of rdma-core.

%package -n efasim
Summary:        Software Elastic Fabric Adapter for testing RDMA programs
Group:          Development/Tools/Other
Requires:       libefa1
Requires:       libibverbs

%description -n efasim
efasim runs unmodified libibverbs, libfabric and MPI programs on a simulated
Elastic Fabric Adapter (EFA), without root, a daemon or a kernel module.
efa-info describes real and simulated cards.

%prep
%setup -q -n libefa-%{version} -a 1

%build
%cmake -DENABLE_TAKEOVER=ON -DENABLE_TESTS=OFF \
    -DCMAKE_INSTALL_INCLUDEDIR=include/libefa \
    -DRDMA_CORE_SOURCE_DIR=%{_builddir}/libefa-%{version}/rdma-core-%{rdma_core}
%cmake_build

%install
%cmake_install
# rdma-core-devel owns the plain names, and rpm cannot move its files aside.
mv %{buildroot}%{_libdir}/pkgconfig/libefa.pc \
    %{buildroot}%{_libdir}/pkgconfig/efa-provider.pc
for page in %{buildroot}%{_mandir}/man[37]/*; do
    if [ -L "$page" ]; then
        ln -sfn "$(readlink "$page")efa" "$page"
    fi
    mv "$page" "${page}efa"
done

# Programs that link libefa find ours through ld.so.conf.d. For the others,
# libibverbs reads the driver file.
%post
/sbin/ldconfig
sed -i 's|^driver efa$|driver %{_libdir}/libefa/libefa|' %{driver_file}

%triggerin -- libibverbs
sed -i 's|^driver efa$|driver %{_libdir}/libefa/libefa|' %{driver_file}

%postun
/sbin/ldconfig
if [ "$1" -eq 0 ] && [ -f %{driver_file} ]; then
    sed -i 's|^driver %{_libdir}/libefa/libefa$|driver efa|' %{driver_file}
fi

%files
%license COPYING.md COPYING.BSD COPYING.GPL2
%doc CHANGELOG.md
%config(noreplace) %{_sysconfdir}/ld.so.conf.d/00-libefa.conf
%dir %{_libdir}/libefa
%{_libdir}/libefa/libefa.so.1*
%{_libdir}/libefa/libefa-rdmav*.so

%files devel
%dir %{_includedir}/libefa
%{_includedir}/libefa/infiniband/
%{_libdir}/libefa/libefa.so
%{_libdir}/pkgconfig/efa-provider.pc
%{_mandir}/man3/efadv_*
%{_mandir}/man7/efadv*

%files -n efasim
%license COPYING.md COPYING.BSD COPYING.GPL2
%doc README.md docs/*.md
%{_bindir}/efa*
%dir %{_includedir}/libefa
%{_includedir}/libefa/efasim.h
%{_libdir}/efasim/
%{_datadir}/bash-completion/completions/efa*
%{_mandir}/man1/efa*

%changelog
