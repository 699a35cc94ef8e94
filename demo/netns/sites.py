"""The sites and their address ranges."""

SITE_NUMBERS = {"chi": 1, "ny": 2, "oslo": 3}
SITES_TOML = "[sites]\n" + "".join(
    f'{site} = ["10.5.{number}.0/24", "fd00:5:{number}::/64"]\n' for site, number in SITE_NUMBERS.items()
)
