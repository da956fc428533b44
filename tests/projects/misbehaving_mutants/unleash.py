import libcst as cst
import libcst.matchers as m

import mregtest


@mregtest.operator(
    "unleash", matches=m.Call(func=m.Name("calm")), examples={"calm(f)": "f()"}, axes=[]
)
def unleash(node, site):
    """The function is called instead of being passed on."""
    yield cst.Call(node.args[0].value)
