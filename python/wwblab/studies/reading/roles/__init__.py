"""The general rules, which give each column of any table its role."""
