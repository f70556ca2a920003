"""Microsoft's releases of DXC, with the SHA-512 that microsoft/vcpkg's directx-dxc port records."""

from typing import NamedTuple

HOME = "https://github.com/microsoft/DirectXShaderCompiler/releases/download"


class Archive(NamedTuple):
    name: str
    sha512: str


# The newest first, each by `sys.platform`.
RELEASES = {
    "1.9.2602.24": {
        "linux": Archive(
            "linux_dxc_2026_05_26.x86_64.tar.gz",
            "3da18b4b32899c65881276315411092fa1a076e25bbea20606bc247c5fa93c83"
            "f948785969e007115dc72afcd433ab76e54c392de6d37c11d93d8614a829e40a",
        ),
        "win32": Archive(
            "dxc_2026_05_27.zip",
            "cf331112f1753fca68525c85bb4964714d85dbf7cb5e41af4720bbdffefdfdda"
            "d1878c7a1a74898e2105dff32957a526d188d9ee3f18f0df310ec8548827a374",
        ),
    },
    "1.9.2602": {
        "linux": Archive(
            "linux_dxc_2026_02_20.x86_64.tar.gz",
            "74e1d310e3ece2b29ca6ed8836ffd99160d35f8aac4bc23e72f3a12d4f1311fc"
            "6ff405ad55683187f98a871bdac10e1342d2cd1aac05bdb3d2a81131091618cf",
        ),
        "win32": Archive(
            "dxc_2026_02_20.zip",
            "47c34ff760080f5121496db4a6b92cce88dfaaf8b16075ffb3e4487ad7b1433d"
            "4b36c4deaab55846fd9f3f01ae5e0ed71474fc538b6cad79055d66c3dc5021e8",
        ),
    },
    "1.8.2505.1": {
        "linux": Archive(
            "linux_dxc_2025_07_14.x86_64.tar.gz",
            "4c4138f6720396c71474f3eef96f0d0b510fb612d0183c3b77588c42433889cc"
            "0f07fd4549538e9746b4066a2c83de40a6bc9acb7f9bbcd97b7e4ce1a07031ef",
        ),
        "win32": Archive(
            "dxc_2025_07_14.zip",
            "69dd74ee2bc8a7ac569fa71351209412f74ef901c58dc59d413277e3129ce78d"
            "31dbca0996c2910048bfd0575e7a10655d89d361b5a2ed2963c831385711380f",
        ),
    },
    "1.8.2505": {
        "linux": Archive(
            "linux_dxc_2025_05_24.x86_64.tar.gz",
            "afab400934a9d0a72e5da2ab4d63fb0432dbb19a73e7f2ecea9d266def96aa53"
            "1103b2bd585f0f55515e5978ec3b0876ae3fd803145d5922d83f59cf324a6f73",
        ),
        "win32": Archive(
            "dxc_2025_05_24.zip",
            "72e5151c137ebec7dab3e9474c815f2bdb7b0a23e8257a83bb992772fa6c89d8"
            "aaa92aeb5bcdd7a5aa015d946216b6023d85440017f570fdb35d384f3c64924f",
        ),
    },
    "1.8.2502": {
        "linux": Archive(
            "linux_dxc_2025_02_20.x86_64.tar.gz",
            "48d246349a7b8c998d80969a3d0a383c9fd287c7130c0ea3b214a2e8630d36ac"
            "38b78c1263a954777d89760910092f7a9812d421784706efa182cefeb017c3c6",
        ),
        "win32": Archive(
            "dxc_2025_02_20.zip",
            "2381852e0d57be65ab919df00d79cda3564cd3695c6415065680738b66de1fc1"
            "06106baae322973c6a48337b97e603294ee5118f71559298b7097181e73e4b31",
        ),
    },
}
