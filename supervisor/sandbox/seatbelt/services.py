"""What a profile allows apart from files and hosts. Whatever is not here is denied.

That takes in launchd's jobs, Apple events, `open`, the clipboard, login items, mounts, the writing of preferences and
the services of container engines. Each of those would act for the seat outside its sandbox.
"""

from collections.abc import Iterable

from policies.sandbox.devices import DEVICES_ON_MACOS
from supervisor.sandbox.seatbelt.language import quoted


def _any_of(kind: str, names: Iterable[str]) -> str:
    return " ".join(f"({kind} {quoted(name)})" for name in names)


def _services(*names: str) -> str:
    return _any_of("global-name", (f"com.apple.{name}" for name in names))


# A list, because `kern.procargs2`, which gives other processes' variables, cannot be denied by name.
_SYSCTL_PREFIXES = (
    *("hw.", "machdep.", "vm.", "net.routetable.", "sysctl.", "security.mac.lockdown_mode_state"),
    *("kern.os", "kern.max", "kern.proc.", "kern.ipc.", "kern.tcsm_", "kern.usrstack"),
)
_SYSCTLS = ("argmax", "bootargs", "boottime", "hostname", "hv_vmm_present", "ngroups", "secure_kernel", "version")
# Other programs' preferences can hold their tokens. The last two are where a device profile puts a harness's rules.
_PREFERENCES = (
    *("kCFPreferencesAnyApplication", "com.apple.security", "com.apple.dt.Xcode"),
    *("com.anthropic.claudecode", "com.openai.codex"),
)
_ACCOUNTS = _services("system.opendirectoryd.libinfo", "system.opendirectoryd.membership", "bsd.dirhelper")
_LOGS_AND_EVENTS = _services("logd", "system.logger", "system.notification_center", "FSEvents")
_SETTINGS = _services(
    *("cfprefsd.agent", "cfprefsd.daemon", "PowerManagement.control"),
    *("SystemConfiguration.configd", "SystemConfiguration.DNSConfiguration"),
)
_KEYCHAIN = _services("SecurityServer", "securityd.xpc", "secd", "security.agent", "security.authhost")
# FIONBIO, FIOASYNC and FIONREAD. `fcntl` uses the first two on any file.
_PLAIN_IOCTLS = (2147772030, 2147772029, 1074030207)
# By number, since not every version's compiler knows the name.
_TIOCSTI = 2147578994
# F_MAKECOMPRESSED and F_TRANSFEREXTENTS change a file that is open only for reading.
_WRITING_FCNTLS = "80 110"

FIRST = f"""(version 1)
(deny default)
(deny process-info* nvram* file-link file-clone file-ioctl file-write*)
(allow process-fork process-exec file-map-executable pseudo-tty ipc-posix-sem iokit-get-properties)
(allow process-info* (target same-sandbox))
(allow signal (target same-sandbox))
(allow mach-priv-task-port (target same-sandbox))
(allow sysctl-read {_any_of("sysctl-name-prefix", _SYSCTL_PREFIXES)})
(allow sysctl-read {_any_of("sysctl-name", (f"kern.{name}" for name in _SYSCTLS))})
(allow sysctl-write {_any_of("sysctl-name", ("kern.grade_cputype", "kern.tcsm_enable"))})
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow user-preference-read {_any_of("preference-domain", _PREFERENCES)})
(allow mach-lookup {_ACCOUNTS} {_LOGS_AND_EVENTS} {_SETTINGS} (local-name "com.apple.cfprefsd.agent"))
(allow ipc-posix-shm* (ipc-posix-name-prefix "/psm_"))
(allow ipc-posix-shm-read* (ipc-posix-name-prefix "apple."))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local unix-socket))
(allow file-read*)"""

# Seatbelt gives this extension to a process for the terminals that it makes itself.
DEVICES = f"""(allow file-read* (literal "/dev") (literal "/dev/fd"))
(allow file-read* file-write* file-ioctl (regex #"{DEVICES_ON_MACOS}")
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))"""

# With the status of every file, a missing one is reported as missing, and paths to open places can be resolved.
LAST = f"""(allow file-read-metadata file-test-existence)
(allow file-ioctl {" ".join(f"(ioctl-command {number})" for number in _PLAIN_IOCTLS)})
(deny file-ioctl (ioctl-command {_TIOCSTI}))
(deny system-fcntl (fcntl-command {_WRITING_FCNTLS}))"""

OPEN_NETWORK = f"""(allow network-outbound (remote ip))
(allow network-bind network-inbound (local ip))
(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))
(allow mach-lookup {_services("dnssd.service", "networkd")})
(allow network-outbound (remote unix-socket (literal "/private/var/run/mDNSResponder")))"""
# These fetch addresses that a certificate names, so they would carry data past a limited network.
CERTIFICATE_CHECKS = f"(allow mach-lookup {_services('trustd', 'trustd.agent', 'ocspd')})"
KEYCHAIN = f"""(allow mach-lookup {_KEYCHAIN})
(allow ipc-posix-shm* (ipc-posix-name "com.apple.AppleDatabaseChanged"))"""
# The desktop is dozens of services, and any one of several is a way out already.
DESKTOP = f"""(allow appleevent-send lsopen user-preference-read mach-lookup)
(deny mach-lookup {_KEYCHAIN})"""
NO_DESKTOP = '(deny mach-lookup (xpc-service-name-prefix ""))'
