"""Building a role's bundle, and placing it where a harness loads it. It imports `storage` and `base`.

roster, person_packages, role_*     load the roles, list them, and start a new one
request, providers, provider_root   find the sources of a role's skills
skill_*, bundles, bundle_store      choose and read the skills, and write the bundle
projection*                         copy a bundle into a repository or a home, and take it out again
"""
