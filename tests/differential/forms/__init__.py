"""The forms that a kernel draws on besides the basic statements, by topic.

To add one, write a method with `@form` in the `Writer` of its topic, and give it a pattern in
`test_forms.py`.
"""

from forms.arrays import Arrays
from forms.calls import Calls
from forms.carriers import Carriers
from forms.classes import Classes
from forms.enums import Enums
from forms.generators import Generators
from forms.items import Items
from forms.iteration import Iteration
from forms.lists import Lists
from forms.matching import Matching
from forms.matrices import Matrices
from forms.numbers import Numbers
from forms.plain import Plain

WRITERS = Arrays, Calls, Classes, Enums, Generators, Items, Iteration, Lists, Matching, Matrices
TOPICS = {writer.__name__.lower(): writer for writer in (*WRITERS, Carriers, Numbers, Plain)}
