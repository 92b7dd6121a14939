# shellcheck shell=bash
# A browser for the report's page.
install_packages chromium
