import subprocess
import sys


def test_finding_the_methods_imports_no_library_that_only_some_of_them_need():
    code = "import sys; from afaray.methods.registry import built_in_methods; built_in_methods(); "
    code += "print(*sorted({'lightgbm', 'pandas', 'ray', 'scipy', 'sklearn', 'xgboost'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
