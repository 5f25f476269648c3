a: ENC[AES256_GCM,data:iA==,iv:L41ZzgPzIxEBJe/lRnXUXId/+FJTaOnhLF7toueRzxw=,tag:lom6LIqEU1mVE+VTCTwcEA==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBUenlBQmV3YnU0SEpNYm8x
            MFlqKzhBRURLblMraFRseVc5TmxTcUZnaUFFCmNiUFFCRTI1R1RkTmtkL3Yxd0Fj
            SjJML0JRN05UTjk3RXZvdFQzUXhpVTAKLS0tIDdKRE5Ud3ZWQjBJajYvV2pvb1l5
            OWlMMjJEU1NMNjc0bFQzTW0xQ3Y3b2cKM8QGAjQf764bo17OHW/+IsHAzidOXFCy
            Txx98u6r1QeVMPlHUJhzoU4R1D4fFbKrXS7M2F7SS6BbOS8wdUDFzg==
            -----END AGE ENCRYPTED FILE-----
          recipient: age18s53e59d57jfl944k634lw3m8ge6eh3xq9phutvs03ct3z840vcs0x754j
    lastmodified: "2026-12-30T07:42:47Z"
    mac: ENC[AES256_GCM,data:XAKdT5ryhcjtq3IUP19f7TLRZGbu69PqkBkYnGQzCHBgsZ/l3YLRRvLFvNPzLtdQKhGjZR9HQ+gzOoeJDW3McHdDFIWLEtACOrdfEqEgRr0KYTIrBo6vZLRb52eNW6GZFiBPCwhggPUtaCZMlV+vax4DsuyMRnbYWfF1OF8bXBY=,iv:QmR1MhHYEqRIdHL5EQdNOCrPiIGT96Zh1k+8vY387ow=,tag:3qMw5rVtGrsyMOUfIAiCOQ==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
