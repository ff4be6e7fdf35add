class Bootstrap: pass
class CrossValidation: pass
class PermutationTest: pass
